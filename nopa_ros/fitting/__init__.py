"""`nopa fit`: the weights of the verdict and of search, from labelled scenes."""
