"""Grade a workbook twice: by its stored values, and by computing its formulas."""
