"""The command line, the Python API, reports and web pages."""
