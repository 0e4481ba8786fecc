# DAM whole, with the paper's losses, and one CCNN.
steps: 800
batch: 32
hold_back: 0
architecture: {patches_px: [192]}
losses: {lone: 0, count: 1, mask: 1000, shape: 0}
mixture: {strays: 0, thinned: 0, thermal: 0}
