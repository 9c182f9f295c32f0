"""A judge's report: `build.build_report` measures it, `cards/` lay it out, and `schema` writes its JSON."""
