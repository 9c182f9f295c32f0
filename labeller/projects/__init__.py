"""Setting a project up: its rules, members and rubric."""
