"""A RealSense camera, through librealsense."""

from ocr_rt.cameras.live import LiveCamera
from ocr_rt.episodes.librealsense import Stream, rs
from ocr_rt.errors import CameraError
from ocr_rt.rig import CameraSpec

_FPS = 30


def open_camera(serial: str, name: str, width: int, height: int, with_depth: bool) -> tuple[LiveCamera, CameraSpec]:
    try:
        serial = choose_serial(serial, connected())  # first, since a pipeline waits 15 s for a camera that is not there
        (config := rs.config()).enable_device(serial)
        config.enable_stream(rs.stream.color, width, height, rs.format.rgb8, _FPS)
        if with_depth:
            config.enable_stream(rs.stream.depth, rs.format.z16, _FPS)
        stream = Stream(config)
        for sensor in stream.device.query_sensors():
            # The first would lower the rate in dim light.
            for option, value in (rs.option.auto_exposure_priority, 0), (rs.option.global_time_enabled, 1):
                if sensor.supports(option):
                    sensor.set_option(option, value)
    except RuntimeError as error:
        raise CameraError(
            f"The RealSense camera cannot be opened at {width}x{height} and {_FPS} fps: {error}. "
            "Check that it is on a USB 3 port, and that no other program has it open."
        ) from error
    return LiveCamera(f"realsense:{serial}", stream.live(), _FPS), stream.spec(name, f"realsense:{serial}")


def connected() -> list[str]:
    return [device.get_info(rs.camera_info.serial_number) for device in rs.context().query_devices()]


def choose_serial(wanted: str, serials: list[str]) -> str:
    if not serials:
        raise CameraError("No RealSense camera is connected. Check its cable, and librealsense's udev rules.")
    if wanted in serials or (not wanted and len(serials) == 1):
        return wanted or serials[0]
    cause = (
        f"No RealSense camera has the serial number {wanted}" if wanted else "Several RealSense cameras are connected"
    )
    raise CameraError(f"{cause}. Choose one of: {', '.join(f'realsense:{each}' for each in serials)}.")
