"""One module or package for each language. Each has `emit(api: Api) -> dict[str, str]`."""
