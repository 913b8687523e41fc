# The settings of every data set that is read from files. docs/data.md explains them.
views: null
covariates: []
complete: true
auxiliary: []
