"""Times every page, API operation and command on a usual project, and on one ten times larger along each axis."""
