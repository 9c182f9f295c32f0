"""The processes: opening the site, the web server and the worker."""
