import pkgutil

with_chart = pkgutil.resolve_name("testbed.charts:with_chart")
