"""The kinds of asset. A point's label is its class's place here plus one; 0 is background."""

CLASSES = ("mast", "tension_rod", "signal", "relay_cabinet")
MAST, ROD, SIGNAL, CABINET = range(4)
