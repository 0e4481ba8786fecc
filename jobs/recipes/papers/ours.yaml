# DAM with our losses, and A-CCNN.
steps: 800
batch: 32
hold_back: 0
architecture: {trunk: light}
