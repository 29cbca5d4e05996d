"""Models of the Windows and Linux loaders: they load native modules on paper."""
