"""The files of a result: tables, density rasters, areas and survey.json."""
