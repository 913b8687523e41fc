defaults: [_files, _self_]
name: folder
path: ???
