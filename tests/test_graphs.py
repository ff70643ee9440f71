"""Each graph gives what its torch model gives, and builds in TensorRT. The models are the real, pretrained ones."""

from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file
from segment_anything import SamPredictor
from support import build_in_tensorrt, iou
from transformers import SamModel

from ocr_rt.engines.select import open_backend
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import PlanError, SetupError, WeightsError
from ocr_rt.export.models import dino, sam
from ocr_rt.export.models.describer import load_describer
from ocr_rt.export.models.policies import POLICIES, Policy
from ocr_rt.export.models.student import Student, StudentScores
from ocr_rt.export.models.weights import download
from ocr_rt.export.onnx_export import to_onnx
from ocr_rt.export.training.fit import export_policy
from ocr_rt.perception.image import Image, resize_input
from ocr_rt.perception.sam import Sam
from ocr_rt.plan import graph_file, read_plan
from ocr_rt.policy.inputs import INPUTS

pytestmark = pytest.mark.usefixtures("_no_gradients")


@pytest.fixture
def _no_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def rgb(recording):
    return next(open_source(recording).first.read([0]))


def evaluate(files, graph, **inputs):
    engine = open_backend("openvino").load(files, graph)
    for name, values in inputs.items():
        engine.inputs[name].upload(np.asarray(values))
    engine.run()
    return {name: buffer.download() for name, buffer in engine.outputs.items()}


def assert_matches(actual, expected, tolerance=1e-4):
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


def test_the_describer_is_timms_clip(demo_plan, rgb):
    images = torch.from_numpy(resize_input(rgb, 224, 224)) * torch.tensor([1, 0.5, 0])[:, None, None, None]
    model = timm.create_model("resnet50_clip", checkpoint_path=download("timm/resnet50_clip.openai")).eval()
    assert_matches(evaluate(read_plan(demo_plan).files, "describer", images=images)["vectors"], model(images))


@pytest.mark.parametrize("prefix", ["module.model.", "model."])
def test_a_checkpoint_of_livs_layout_loads(tmp_path, prefix):
    """OpenAI's own tensors under LIV's names. LIV's weights themselves have never been loaded."""
    openai = load_file(download("timm/resnet50_clip.openai", "open_clip_model.safetensors"))
    torch.save(
        {"liv": {prefix + name: value for name, value in openai.items()}, "global_step": 7},
        tmp_path / "model.pt",
    )
    liv, clip = load_describer(tmp_path / "model.pt"), load_describer(download("timm/resnet50_clip.openai"))
    images = torch.randn(1, 3, 224, 224)
    assert not liv.training
    assert_matches(liv(images).numpy(), clip(images))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("load", [load_describer, sam.load_sam])
def test_a_foreign_checkpoint_is_refused_and_runs_no_code(tmp_path, load):
    for content in {"liv": Trap(tmp_path / "ran")}, {"vip": {"module.convnet.weight": torch.ones(1)}}, [1]:
        torch.save(content, tmp_path / "model.pt")
        with pytest.raises(WeightsError):
            load(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


def test_dino_is_transformers_dinov2(detect_plan, rgb):
    image = torch.from_numpy(resize_input(rgb, 24 * 14, 32 * 14))
    model = dino.load_dino(dino.find_dino())
    model.set_attn_implementation("eager")
    expected = model(image, output_attentions=True)
    outputs = evaluate(read_plan(detect_plan).files, "dino", image=image)
    features = torch.nn.functional.normalize(expected.last_hidden_state[0, 1:], dim=1)
    attention = expected.attentions[-1][0, :, 0, 1:]
    assert_matches(outputs["features"], features.reshape(24, 32, -1))
    assert_matches(outputs["attention"], (attention / attention.mean(1, keepdim=True)).mean(0).reshape(24, 32), 1e-3)


def test_sams_graphs_are_their_torch_models(detect_plan, rgb):
    files, model = read_plan(detect_plan).files, sam.load_sam(sam.find_sam("vit-b"))
    image = torch.from_numpy(resize_input(rgb, 42 * 16, 56 * 16))
    embedding = sam.SamEncoder(model, 42, 56)(image)
    assert_matches(evaluate(files, "sam_encoder", image=image)["embedding"], embedding, 3e-3)  # its weights are halved
    points, kinds = 600 * torch.rand(4, 2, 2), torch.tensor([[1, -1], [2, 3]] * 2)
    logits, quality = sam.SamDecoder(model, 42, 56)(embedding, points, kinds)
    outputs = evaluate(files, "sam_decoder", embedding=embedding, points=points, kinds=kinds)
    assert_matches(outputs["logits"], logits)
    assert_matches(outputs["quality"], quality)


def test_metas_checkpoint_loads_and_our_masks_are_stock_sams(detect_plan, rgb, objects, tmp_path):
    checkpoint = sam.find_sam("vit-b")
    torch.save(sam.load_sam(checkpoint).state_dict(), tmp_path / "sam_vit_b.pth")
    stock = SamPredictor(sam.load_sam(sam.find_sam(str(tmp_path / "sam_vit_b.pth"))))
    stock.set_image(rgb)
    image = Image(open_backend("openvino"), 480, 640)
    image.show(rgb)
    ours = Sam(read_plan(detect_plan).files, image)
    ours.look()
    theirs = SamModel.from_pretrained(download("facebook/sam-vit-base", "config.json").parent)
    for text in objects:
        box = np.array(text.partition("=")[2].split(","), float)
        (mask,), quality, logits = stock.predict(box=box, multimask_output=False)
        resized = torch.nn.functional.interpolate(
            torch.tensor(ours.in_box(box))[None, None], (480, 640), mode="bilinear"
        )
        assert iou(resized[0, 0].numpy() > 0, mask) > 0.9
        # The renaming of transformers' weights is right if its own decoder agrees.
        boxes = torch.tensor(1.6 * box, dtype=torch.float32)[None, None]
        other = theirs(image_embeddings=stock.features, input_boxes=boxes, multimask_output=False)
        assert_matches(logits, other.pred_masks[0, 0], 1e-2)
        assert_matches(quality, other.iou_scores[0, 0], 1e-2)


def test_the_student_is_its_torch_model(rgb):
    model, image = StudentScores(Student(2)).eval(), torch.from_numpy(resize_input(rgb, 240, 320))
    model.student.edges.weight.normal_(0, 0.3)  # so that the untrained model claims some pixels
    files = {graph_file("student"): to_onnx(model, {"image": image}, ["scores"], half_weights=True)}
    scores, expected = evaluate(files, "student", image=image)["scores"], model(image).numpy()
    assert 0 < (expected.argmax(0) > 0).mean() < 1
    assert np.isclose(scores, expected, atol=0.02).mean() > 0.99


def test_the_student_keeps_sure_pieces_and_what_joins_them_and_drops_doubtful_ones():
    logits = torch.zeros(1, 3, 120, 160)
    logits[0, 1:] = -5
    logits[0, 1, 20:50, 20:40] = logits[0, 1, 20:50, 70:85] = 8  # split by an arm
    logits[0, 1, 50:60, 20:40] = logits[0, 1, 90:110, 130:150] = 2  # doubtful: one joins on, and one does not
    logits[0, 2, 90:110, 20:40] = 2  # an object that is nowhere sure
    expected = (logits[0, 1] > 0).long()
    expected[90:] = 0
    assert torch.equal(StudentScores(torch.nn.Identity())(logits).argmax(0), expected)


def test_a_graph_that_disagrees_with_its_model_is_refused():
    class Fickle(torch.nn.Module):
        def forward(self, x):
            return x * (2 if torch.compiler.is_exporting() else 3)

    with pytest.raises(SetupError, match="differently from torch"):
        to_onnx(Fickle(), {"x": torch.randn(8)}, ["y"])


@pytest.mark.parametrize("kind", POLICIES)
def test_a_policy_is_its_torch_model_and_builds_in_tensorrt(kind):
    shapes = {"scene": (1024,), "what": (2, 1024), "where": (2, 8), "state": (11,), "poses": (2, 9)}
    data = {name: torch.randn(5, *shape) for name, shape in shapes.items()}
    policy = Policy(kind, data).eval()
    onnx, inputs = (
        export_policy(policy, {k: v.numpy() for k, v in data.items()}),
        {k: data[k][3:4] for k in INPUTS},
    )
    outputs, (poses, flags) = evaluate({graph_file("policy"): onnx}, "policy", **inputs), policy(**inputs)
    assert_matches(outputs["poses"], poses)
    assert_matches(outputs["flags"], flags)
    assert len(build_in_tensorrt(onnx, kind)) > len(onnx) / 2


def test_every_graph_of_both_plans_builds_in_tensorrt(demo_plan, detect_plan):
    graphs = {
        name: plan.files[graph_file(name)] for plan in map(read_plan, (demo_plan, detect_plan)) for name in plan.graphs
    }
    assert set(graphs) == {"student", "describer", "policy", "sam_encoder", "sam_decoder", "dino"}
    for name, onnx in graphs.items():
        assert len(build_in_tensorrt(onnx, name)) > len(onnx) / 2, name


def test_a_graph_that_tensorrt_rejects_is_named():
    with pytest.raises(PlanError, match="cannot parse the plan's student"):
        build_in_tensorrt(b"not a graph", "student")
