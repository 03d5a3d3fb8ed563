"""What a coding agent needs: the banks of a project and of its user, and a briefing."""
