"""How files become pictures.

A source (an upload, a folder or a manifest) takes each file through three steps:

1. `group` finds what belongs to it: its sidecars, its RAW and its Live Photo clip.
2. `decide` says which picture it is, from its bytes and from what is stored.
3. `apply` writes that, in one transaction for each batch.

Between the first two, `pipeline` decodes it and runs the model.
"""
