# The ablation's weak regulariser alone.
steps: 800
batch: 32
hold_back: 0
architecture: {strong: false}
losses: {count: 1, mask: 1000, shape: 0}
