"""The recipe for the olive bundle: its fruit counter and its colours."""
