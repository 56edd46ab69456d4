      # Every stage's job shares these steps.
      - uses: actions/checkout@v5
        with: { ref: "${{ «base» }}", persist-credentials: false«history»«submodules» }
      - if: env.FORK
        uses: actions/checkout@v5
        with: { ref: "${{ «commit» }}", path: .fork, persist-credentials: false«history»«submodules» }
      - uses: actions/download-artifact@v7
        with: { name: «artifact», path: target/static/debug }
«fetch_inputs»
«fetch_bundle»
«restore_cache»
      # >>> your own steps before each stage
      # <<<
      - name: ci
        «if_stage»
        run: |
          chmod +x «xtask»
          # shellcheck disable=SC2086
          exec «xtask» ci $CI_ARGS --out «out» «for_fork»
«merge»
«keep_bundle»
      - if: always()
        «record_id»
        uses: actions/upload-artifact@v6
        with: { name: "gantry-${{ github.job }}-${{ github.run_attempt }}", path: gantry-out«hidden» }
«save_cache»
      # >>> your own steps after each stage
      # <<<
