"""The one recall pipeline, its explanations, and how its results become prompt text."""
