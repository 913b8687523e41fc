defaults: [_files, _self_]
name: melanoma
