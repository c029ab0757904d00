"""Where a boat's anchor lies, and whether it has moved. docs/anchor-model.md gives the reasoning.

Places and directions are complex numbers: east + north · i, in metres about a nearby origin.
"""
