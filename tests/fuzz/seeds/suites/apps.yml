apps:
  exec_dir: bin
  data_dirs: data
  execs:
    - scan: [x, 2^4]
