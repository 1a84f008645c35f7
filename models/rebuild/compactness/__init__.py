"""The recipe for the compactness bundle: its two networks, its rating and its cluster classifier."""
