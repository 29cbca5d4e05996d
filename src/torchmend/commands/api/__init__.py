"""The functions behind the public names of `torchmend`; they drive the layers below."""
