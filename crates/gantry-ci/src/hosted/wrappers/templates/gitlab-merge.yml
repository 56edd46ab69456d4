
«name»:
  «extends»
  stage: report
  «when»
  «advisory»
  dependencies: «fetched»
  «tags»
  «image»
  timeout: «minutes» minutes
  «queue»
  retry: 0
  cache: []
  «variables»
  script:
    - *base
    - mv gantry-out «inputs»
    - «xtask»«suffix» «args» || exit $?
  artifacts: { paths: [gantry-out], reports: «reports» }
