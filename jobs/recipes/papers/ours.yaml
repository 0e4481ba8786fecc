# DAM with our losses, and A-CCNN.
steps: 1000
batch: 32
hold_back: 0
architecture: {trunk: light}
