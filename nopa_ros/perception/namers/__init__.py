"""The second look: the models that name, embed, mask and photograph an object's best views."""
