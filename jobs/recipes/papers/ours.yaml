# DAM with our losses, and A-CCNN.
steps: 800
batch: 32
hold_back: 0
architecture: {trunk: light}
losses: {lone: 0}
mixture: {strays: 0, thinned: 0, thermal: 0}
