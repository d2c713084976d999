"""One module per command: a docstring, `add_arguments(parser)` and `run(args)`.

Every module here is imported for `--help`, so heavy imports belong inside `run`.
"""
