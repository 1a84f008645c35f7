"""Why the count on some ground cannot be trusted, and what to do about it."""

from typing import Literal, NamedTuple

Doubt = Literal["unlinked", "too_far_apart", "partly_covered", "track_disagrees"]


class Explanation(NamedTuple):
    cause: str
    fix: str


DOUBTS: dict[Doubt, Explanation] = {
    "unlinked": Explanation(
        "frames could not be linked", "slow down, take or keep more frames, and check the focus and the lamp"
    ),
    "too_far_apart": Explanation("frames too far apart", "slow down, or take or keep more frames"),
    "partly_covered": Explanation("lens partly covered", "clear the lens, and survey that ground again"),
    "track_disagrees": Explanation("picture and track disagree", "check --fps, --distance and --hfov"),
}
