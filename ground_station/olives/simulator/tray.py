import pkgutil

Tray = pkgutil.resolve_name("models.rebuild.olives.simulator:Tray")
draw_tray = pkgutil.resolve_name("models.rebuild.olives.simulator:draw_tray")
