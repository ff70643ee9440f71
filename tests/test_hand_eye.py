"""Hand-eye calibration, from boards that MuJoCo draws; and the files that people bring to it."""

import json
import re
import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import succeeds

from bench.hand_eye import measure, trial
from ocr_rt.calibration import captures
from ocr_rt.calibration.boards import parse_board
from ocr_rt.calibration.hand_eye import calibrate_hand_eye, capture
from ocr_rt.calibration.lens_files import read_lens, write_lens
from ocr_rt.errors import SourceError, UsageError
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame, RobotState
from ocr_rt.rig import FRANKA_HAND, CameraSpec, Limits, Rig, Workspace
from ocr_rt.rig.file import read_rig, store_camera_pose, write_rig
from ocr_rt.sim.camera import SimCamera, add_cameras
from ocr_rt.sim.tasks.task import Task

import mujoco  # isort: skip

CHESS, CHARUCO, TAG = "chessboard:9x6:0.0236", "charuco:7x5:0.035:0.026:4x4_50", "apriltag:36h11:0.12"
ON_THE_HAND = Pose(np.array([0.06, -0.02, -0.05]), Rotation.from_euler("xyz", [4, -9, 88], degrees=True).as_quat())
RIG = Rig(
    robot="fr3",
    flange_from_tool=FRANKA_HAND,
    limits=Limits(workspace=Workspace(low=(0.3, -0.25, 0.012), high=(0.7, 0.25, 0.5)), speed=0.12),
    table_height=0.012,
    home=(0.4, 0, 0.3, 1, 0, 0, 0),
    cameras=(CameraSpec(name="Left eye", device="realsense:012", width=640, height=480),),
)


def printed(board):
    """The picture, and its metres a pixel."""
    if board == CHESS:
        return np.kron(np.indices((7, 10)).sum(axis=0) % 2, np.full((60, 60), 255)), 0.0236 / 60
    if board == TAG:
        return cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11).generateImageMarker(7, 320), 0.12 / 320
    dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    return cv2.aruco.CharucoBoard((7, 5), 0.035, 0.026, dictionary).generateImage((735, 525)), 0.035 / 105


def photograph(folder, board, setup, views=16, tilt=0.45):
    """Fills the folder, and returns the true transform. The simulator's camera stays; the board moves before it."""
    picture, scale = printed(board)
    picture = np.pad(picture, 50, constant_values=255).astype(np.uint8)
    spec, (height, width) = mujoco.MjSpec(), picture.shape
    add_cameras(spec, Task.views)
    spec.visual.quality.offsamples = 4
    spec.visual.headlight.ambient = [0.6] * 3
    spec.visual.headlight.specular = [0] * 3
    spec.add_texture(name="print", type=mujoco.mjtTexture.mjTEXTURE_2D, width=width, height=height).data = np.dstack(
        [picture] * 3
    ).tobytes()
    spec.add_material(name="print").textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "print"
    sheet = spec.worldbody.add_body(mocap=True)
    sheet.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[width * scale / 2, height * scale / 2, 1], material="print")
    data = mujoco.MjData(model := spec.compile())
    camera, random, poses = SimCamera(model, data, "front", False), np.random.default_rng(1), {}
    fixed, held = Pose.from_vector(camera.spec.mount_from_camera).matrix, ON_THE_HAND.matrix
    on_the_table = Pose.from_vector([0.5, 0.05, 0, 0, 0, 0.6, 0.8]).matrix
    for number in range(views):
        turn = Rotation.from_rotvec(random.uniform(-1, 1, 3) * tilt * [1, 1, 1.5]) * Rotation.from_euler("x", np.pi)
        seen = Pose(random.uniform([-0.05, -0.02, 0.42], [0.05, 0.02, 0.55]), turn.as_quat()).matrix
        placed = Pose.from_matrix(fixed @ seen)
        data.mocap_pos[0], data.mocap_quat[0] = placed.position, np.roll(placed.quaternion, 1)
        mujoco.mj_forward(model, data)
        folder.mkdir(exist_ok=True)
        cv2.imwrite(str(path := folder / f"{number}.png"), camera.newest().rgb)
        hand = fixed @ seen if setup == "eye-to-hand" else on_the_table @ np.linalg.inv(seen)
        poses[path] = Pose.from_matrix(hand @ np.linalg.inv(held))
    camera.close()
    write_lens(folder, camera.spec)
    captures.write_poses(folder, poses)
    return Pose.from_matrix(fixed if setup == "eye-to-hand" else held)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captures")
    return folder, photograph(folder, CHARUCO, "eye-to-hand")


def assert_near(matrix, truth):
    found = Pose.from_matrix(np.array(matrix))
    assert found.distance(truth) < 0.002 and np.degrees(found.angle(truth)) < 0.2, (
        found.distance(truth),
        np.degrees(found.angle(truth)),
    )


@pytest.mark.parametrize("setup", ["eye-in-hand", "eye-to-hand"])
@pytest.mark.parametrize("board", [CHESS, CHARUCO, TAG])
def test_it_recovers_the_camera_within_2_mm_and_a_fifth_of_a_degree(tmp_path, board, setup):
    truth = photograph(tmp_path, board, setup)
    solution = calibrate_hand_eye(tmp_path, setup, board, None, None, None)
    assert_near(solution.mount_from_camera, truth)
    assert len(solution.used) >= 14


def test_outliers_are_named_and_dropped_and_the_result_goes_into_the_rig(folder, tmp_path):
    copy = shutil.copytree(folder[0], tmp_path / "copy")
    poses = captures.read_poses(copy)
    poses[copy / "3.png"].position[0] += 0.02
    poses[copy / "9.png"] = poses[copy / "10.png"]
    cv2.imwrite(str(copy / "5.png"), np.zeros((480, 640), np.uint8))
    captures.write_poses(copy, poses)
    write_rig(rig := tmp_path / "rig.ini", RIG)
    result = succeeds(
        "calibrate", "hand-eye", copy, "--setup", "eye-to-hand", "--board", CHARUCO, "--rig", rig, "--json"
    )
    found = json.loads(result.stdout)
    assert found["outliers"] == ["3.png", "9.png"] and "not found in: 5.png" in result.stderr
    assert found["residual_mm"] < 2 and found["residual_deg"] < 0.5
    assert_near(found["transform"], folder[1])
    assert_near(Pose.from_vector(read_rig(rig).cameras[0].mount_from_camera).matrix, folder[1])


def test_a_lens_that_distorts_is_undone(folder):
    lens = read_lens(folder[0])[0].model_copy(update={"distortion": (-0.2, 0.05, 0.001, 0, 0)})
    rays = np.random.default_rng(0).uniform(-0.35, 0.35, (20, 2))
    pixels = cv2.projectPoints(
        np.column_stack([rays, np.ones(20)]), np.zeros(3), np.zeros(3), lens.matrix, np.array(lens.distortion)
    )[0]
    np.testing.assert_allclose(lens.rays(pixels), rays, atol=1e-4)


def test_too_little_rotation_the_wrong_set_up_and_a_bad_board_are_refused(folder, tmp_path):
    photograph(tmp_path, CHARUCO, "eye-in-hand", views=6, tilt=0.05)
    with pytest.raises(SourceError, match="too little rotation"):
        calibrate_hand_eye(tmp_path, "eye-in-hand", CHARUCO, None, None, None)
    with pytest.raises(SourceError, match=r"disagree.*Check --setup"):
        calibrate_hand_eye(folder[0], "eye-in-hand", CHARUCO, None, None, None)
    for text, words in (
        ("chessboard:9x6:23.6", "millimetres"),
        ("chessboard:8x6:0.02", "upside down"),
        ("apriltag:1:0.1", "not understood"),
    ):
        with pytest.raises(UsageError, match=words):
            parse_board(text)


def test_with_a_real_rigs_errors_it_beats_opencv_and_its_uncertainty_holds():
    random = np.random.default_rng(0)
    row = measure([trial(random, 8, is_on_hand) for is_on_hand in (True, False, True)])
    assert row["median mm"] < row["OpenCV's mm"] and row["share within its mm"] == row["share within its deg"] == 1


def test_a_board_of_another_size_is_measured_and_refused_if_no_printer_would_do_that(folder, capsys):
    solution = calibrate_hand_eye(folder[0], "eye-to-hand", "charuco:7x5:0.037:0.0275:4x4_50", None, None, None)
    assert_near(solution.mount_from_camera, folder[1])
    assert re.search(r"measure (34\.9|35\.[01]) mm, and not 37", capsys.readouterr().err)
    with pytest.raises(SourceError, match="Measure them"):
        calibrate_hand_eye(folder[0], "eye-to-hand", "charuco:7x5:0.03:0.0223:4x4_50", None, None, None)


def test_a_charuco_board_of_the_older_pattern_is_found():
    board = cv2.aruco.CharucoBoard((8, 6), 0.035, 0.026, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50))
    board.setLegacyPattern(True)
    points, pixels = parse_board("charuco:8x6:0.035:0.026").find(np.pad(board.generateImage((560, 420)), 30, "maximum"))
    np.testing.assert_allclose(pixels, points[:, :2] * 2000 + 29.5, atol=0.7)


def test_poses_that_are_wxyz_or_too_rough_and_a_board_that_is_never_found_are_named(folder, tmp_path):
    copy, random = shutil.copytree(folder[0], tmp_path / "copy"), np.random.default_rng(0)
    poses = captures.read_poses(copy)
    rolled = {path: Pose(pose.position, np.roll(pose.quaternion, 1)) for path, pose in poses.items()}
    rough = {path: Pose(pose.position + random.normal(0, 0.009, 3), pose.quaternion) for path, pose in poses.items()}
    for given, board, message in (
        (rolled, CHARUCO, "look like w,x,y,z"),
        (dict(list(rough.items())[:5]), CHARUCO, "too uncertain"),
        (poses, TAG, "not found in any"),
    ):
        captures.write_poses(copy, given)
        with pytest.raises(SourceError, match=message):
            calibrate_hand_eye(copy, "eye-to-hand", board, None, None, None)


def test_live_capture_keeps_only_still_views_that_show_the_board(folder, tmp_path):
    (image, pose), *_ = captures.read_poses(folder[0]).items()
    board, moving = cv2.imread(str(image)), RobotState(pose, 0, False, joint_speeds=np.ones(7))
    frames, keys = iter([board, 0 * board, board]), iter("\n\n\nd")
    states = iter([moving, *[RobotState(pose, 0, False)] * 2])
    camera = SimpleNamespace(newest=lambda: Frame(next(frames)))
    capture(tmp_path, parse_board(CHARUCO), camera, lambda: next(states), SimpleNamespace(ask=lambda *_: next(keys)))
    ((kept, there),) = captures.read_poses(tmp_path).items()
    assert np.array_equal(cv2.imread(str(kept))[..., ::-1], board) and there.distance(pose) == 0


def with_commas(text, separator):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", separator))


SAVED = {
    "as written": lambda text: text,
    "a byte-order mark and Windows line ends": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons": lambda text: text.replace(",", ";"),
    "semicolons and decimal commas": lambda text: with_commas(text, ";"),
    "a title and empty lines": lambda text: "# Cell 3, January\n\n" + text.replace("\n", "\n\n"),
}


@pytest.mark.parametrize("way", SAVED)
def test_the_three_files_read_the_same_however_they_were_saved(folder, tmp_path, way):
    copy = shutil.copytree(folder[0], tmp_path / "copy")
    write_rig(copy / "rig.ini", RIG)
    for name in "poses.csv", "camera.yaml", "rig.ini":
        (copy / name).write_bytes(SAVED[way]((copy / name).read_text()).encode())
    poses = [[pose.vector.tolist() for pose in captures.read_poses(each).values()] for each in (copy, folder[0])]
    assert poses[0] == poses[1] and read_lens(copy) == read_lens(folder[0])
    assert read_rig(copy / "rig.ini").model_dump(exclude={"flange_from_tool"}) == RIG.model_dump(
        exclude={"flange_from_tool"}
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0.png,412.5,10,300,1,0,0,0", "line 2: 412.5 is over 5. Is it in millimetres"),
        ("0.png,0,4,0,1,0,3,1,0,0,0", "With decimal commas, put semicolons"),
        ("0.png,0.4,0,0.3,3.1,0,0,0", "not a unit quaternion"),
        ("0.png,0.4,,0.3,1,0,0,0", "line 2"),
        ("gone.png,0.4,0,0.3,1,0,0,0", "no image 'gone.png'"),
    ],
)
def test_a_bad_pose_is_named(tmp_path, row, message):
    (tmp_path / "0.png").touch()
    (tmp_path / "poses.csv").write_text(f"image,x,y,z,qx,qy,qz,qw\n{row}\n")
    with pytest.raises(SourceError, match=message):
        captures.read_poses(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("high = 0.7 0.25 0.5", "high = 700 250 500", r"high in \[limits\]: 700 is over 5. Is it in millimetres"),
        ("speed = 0.12", "speed = 120", "Is it in millimetres"),
        ("table_height = 0.012", "table_height = 12", "Is it in millimetres"),
        ("high = 0.7 0.25 0.5", "high = 0,7,0,25,0,5", "3 numbers are needed"),
        ("high = 0.7", "high = 0.1", "low must not exceed high"),
        ("speed =", "sped =", r"\[limits\] has no 'sped'"),
        ("speed = 0.12", "speed = 0.12\nspeed = 0.4", "already exists"),
        ("speed = 0.12", "speed =", r"speed in \[limits\]: it is blank"),
        ("[limits]", "[limits] speed = 0.02", r"goes on after \[limits\]"),
        ("[camera Left eye]", "[camera Left eye]\ndevice = webcam\n[Camera  left eye]", "is there twice"),
        ("payload_centre = 0 0 0", "payload_centre = 0 0 5", "payload_centre.*5 is over 0.5"),
        ("home = 0.4 0 0.3", "home = 0.4 0 3", "home.*cannot reach"),
        ("mount = base", "mount = tool\npose = 1 0 0.5 0 0 0 1", "on the tool, and 1.12 m from it"),
        ("model = fr3", "", r"model in \[robot\]: it is missing"),
    ],
)
def test_a_bad_rig_file_is_named(tmp_path, old, new, message):
    write_rig(path := tmp_path / "rig.ini", RIG)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UsageError, match=message):
        read_rig(path)


def test_a_grip_that_the_hand_cannot_keep_to_is_read_as_what_it_will_do(tmp_path, capsys):
    write_rig(path := tmp_path / "rig.ini", RIG.model_copy(update={"grip_force": 20}))
    assert read_rig(path).grip_force == 30 and "never grips with under 30 N" in capsys.readouterr().err


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_calibrations_keep_the_rig_files_comments_and_every_earlier_version(tmp_path, line_end):
    write_rig(path := tmp_path / "rig.ini", RIG)
    original = (path.read_text() + "# mind the cable\n[camera other]\ndevice = webcam").replace("\n", line_end)
    path.write_bytes(original.encode())
    for x in 0.1, 0.2:
        store_camera_pose(path, "Left eye", "tool", (x, 0, 0, 0, 0, 0, 1))
    left, other = read_rig(path).cameras
    assert (left.mount, left.mount_from_camera[0], other.mount_from_camera) == ("tool", 0.2, None)
    assert re.findall("#.*", path.read_bytes().decode()) == re.findall("#.*", original)
    assert read_rig(tmp_path / "rig.ini.previous").cameras[0].mount_from_camera[0] == 0.1
    assert (tmp_path / "rig.ini.previous.1").read_bytes().decode() == original
