_target_: survproto.nn.GlobalAttention
_partial_: true
feed_forward: 128
dropout: 0.1
memory_size: 64
