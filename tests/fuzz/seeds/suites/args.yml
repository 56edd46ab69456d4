apps:
  exec_dir: $ROOT/bin
  data_dirs: data
  execs:
    - stencil:
        - args: 4096 ./data/in.txt
        - args: 1.10
    - a/scan:
        - args:
