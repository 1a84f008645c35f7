"""Checks of what one camera shows."""

import statistics

from edge.appliance.doctor.finding import Finding, failed, not_checked, ok, warning
from edge.appliance.doctor.sample import CameraSample
from edge.appliance.pictures import DIM_LEVEL
from edge.cameras import CameraSettings
from edge.capture import MIN_SHARPNESS
from edge.compactness import ADVISED_BERRY_PX, MIN_BERRY_PX, lens_advice
from edge.placing import Mount
from edge.survey import BLIND_ADVICE
from edge.vision import TEACH_ADVICE

TYPICAL_BERRY_M = 0.014
MIN_RATE_SHARE = 0.8
_GLARING_SHARE = 0.15
_FEWEST_BUNCHES = 5


def check_camera(sample: CameraSample, description: str, live: bool, settings: CameraSettings) -> Finding:
    found = "{}, {}×{}".format(description, *sample.size or ())
    if not live:
        return ok("camera", f"{found}: a recording.")
    if sample.rate_hz is None:
        return failed("camera", f"{found}, gave only one frame.", "Check its cable, or give more --seconds.")
    found += f", {sample.rate_hz:.1f} frames/s."
    if sample.rate_hz < MIN_RATE_SHARE * settings.rate_hz:
        return warning(
            "camera",
            f"{found} rate_hz asks for {settings.rate_hz:g}.",
            'In dim light a camera slows down: set preset = "night". Or choose a smaller width and height.',
        )
    return ok("camera", found)


def check_exposure(sample: CameraSample) -> Finding:
    sight = sample.sight
    found = f"Highlights reach {sight.brightness} of 255, and {sight.burnt_share:.0%} is burnt out."
    if sight.blind and sight.blind != "blurred":
        state = {"dark": "is dark", "burnt_out": "is burnt out", "covered": "shows no pattern"}[sight.blind]
        return failed("exposure", f"The picture {state}. {found}", BLIND_ADVICE[sight.blind])
    if sight.brightness < DIM_LEVEL:
        return warning("exposure", found, BLIND_ADVICE["dark"])
    if sight.burnt_share > _GLARING_SHARE:
        return warning("exposure", found, BLIND_ADVICE["burnt_out"])
    return ok("exposure", found)


def check_focus(sample: CameraSample, close_up_sharpness: float | None) -> Finding:
    sight = sample.sight
    if sight.blind and sight.blind != "blurred":
        return not_checked("focus", "The picture shows too little.")
    found = f"Sharpness {sight.sharpness:.2f} (blind under {MIN_SHARPNESS:g})"
    found += "." if close_up_sharpness is None else f", and {close_up_sharpness:.2f} in the close-up."
    return failed("focus", found, BLIND_ADVICE["blurred"]) if sight.blind else ok("focus", found)


def check_scene(sample: CameraSample, model: str) -> Finding:
    if sample.sight.blind or not sample.familiar:
        return not_checked("scene", "The picture shows too little.")
    share = statistics.fmean(sample.familiar)
    found = (
        f"{model} knows {share:.0%} of the frames, and finds {statistics.fmean(sample.bunches):.1f} in each."
    )
    if share <= 0.5:
        return failed("scene", found, f"Check facing the vines, in the survey's light. {TEACH_ADVICE}")
    return ok("scene", found)


def check_berries(sample: CameraSample, mount: Mount, px_per_m: float | None) -> Finding:
    """Measured on the fruit in view where there is some, and otherwise worked out from the mount."""
    trusted = not sample.sight.blind and 2 * sum(sample.familiar) > len(sample.familiar)
    reports = [each.reported() for each in sample.measured if trusted]
    sizes_px = [each.berry_px for each in reports if each.berry_px]
    advice = None
    if len(reports) >= _FEWEST_BUNCHES:
        clarity = [(each.not_rated, each.berry_px) for each in reports]
        advice = lens_advice(clarity, mount.distance_m, mount.hfov_deg)
    if len(sizes_px) >= _FEWEST_BUNCHES:
        berry_px = statistics.median(sizes_px)
        found = f"{berry_px:.1f} px a berry, measured on the fruit in view."
    elif px_per_m is not None:
        berry_px = TYPICAL_BERRY_M * px_per_m
        found = f"{berry_px:.1f} px for a berry of {1000 * TYPICAL_BERRY_M:g} mm, by the mount."
    else:
        return not_checked("berries", "No berries show, and the config lacks distance or hfov.")
    if berry_px < MIN_BERRY_PX:
        zoom = ADVISED_BERRY_PX / berry_px
        fix = f"Go in to {1 / zoom:.0%} of the distance, or use a lens or frames {zoom:.1f} times as long."
        return failed("berries", f"{found} Rating compactness takes {MIN_BERRY_PX:g}.", fix)
    return warning("berries", found, advice) if advice else ok("berries", found)
