"""Deep Co-Space (Chen et al. 2017): mining on arrays, apart from fine-tuning in torch."""
