"""Writes the parts of the bindings that follow from the headers and the operators' schemas.

Each module in `languages` has a function `emit(api)`, which gives the text of its files by their paths from the root of
the checkout. The files are committed, so that nobody needs Python to use them. `bindings/generate` is the command.
"""
