"""The recipes that rebuild the shipped bundles from public photos. The wheel leaves this package out."""
