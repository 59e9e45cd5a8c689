"""A fit that is pooled over several completed tables.

| Module | Its job |
| --- | --- |
| `rubin` | Rubin's rules for single estimates, and the joint test D1, on plain arrays. |
| `pooled_covariance` | The covariance of the pooled coefficients, whose joint tests are D1. |
| `pooled_model` | `PooledModel`, which asks a question of every imputation and pools the answers. |
| `assembly` | From the fits of the completed tables to a `PooledModel`, with its findings. |
| `imputed_fit` | `missing="impute"`: from a table with gaps to those fits. |
| `completions` | Those fits again, rebuilt one at a time from the imputed cells. |
| `given_fits` | `pool` and `completed_data`. |
"""
