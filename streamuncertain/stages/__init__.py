"""The stages that ship with streamuncertain, one to a module."""
