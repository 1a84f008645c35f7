from firmware_bridge.positions import LinkSettings as LinkSettings
