"""Why the count on some ground cannot be trusted, and what to do about it."""

from typing import Literal, NamedTuple

Doubt = Literal["unlinked", "too_far_apart", "partly_covered", "track_disagrees"]


class Explanation(NamedTuple):
    cause: str
    fix: str


DOUBTS: dict[Doubt, Explanation] = {
    "unlinked": Explanation(
        "frames could not be linked",
        "slow down, take or keep more frames, and check the camera and the lamp. Separate photos need --gps",
    ),
    "too_far_apart": Explanation("frames too far apart", "slow down, or take or keep more frames"),
    "partly_covered": Explanation("lens partly covered", "clear the lens, and survey that ground again"),
    "track_disagrees": Explanation(
        "picture and track disagree", "check --fps, --distance and --hfov, and the clock (--start)"
    ),
}
LATER_DOUBT = Explanation("a doubt that this release does not know", "upgrade Rowscout")
# For frames that show nothing at all.
BLIND_ADVICE: dict[str, str] = {
    "dark": "Check the lamp and the lens cap, or raise the exposure or the gain.",
    "burnt_out": "Shorten the exposure, lower the gain, or turn the camera away from the light.",
    "covered": "Uncover the lens and wipe it. At night, check the lamp too.",
    "blurred": "Focus and wipe the lens, shorten the exposure, or slow down.",
}
