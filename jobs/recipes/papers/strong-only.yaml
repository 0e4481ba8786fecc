# The ablation's strong regulariser alone.
steps: 800
batch: 32
hold_back: 0
architecture: {weak: false}
losses: {lone: 0, count: 1, mask: 1000, shape: 0}
mixture: {strays: 0, thinned: 0, thermal: 0}
