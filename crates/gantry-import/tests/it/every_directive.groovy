#!/usr/bin/env groovy
def REGISTRY = 'registry.example.org'

pipeline {
    agent { label 'linux && !vm' }
    options { timeout(time: 2, unit: 'HOURS') }
    triggers { cron('H 3 * * *') }
    parameters { booleanParam(name: 'SLOW', defaultValue: false) }
    environment {
        TOKEN = credentials('upload')
        PATH = "${WORKSPACE}/tools:${env.PATH}"
    }
    stages {
        stage('Style') {
            steps { retry(2) { sh 'pre-commit run --all-files | tee "style $BUILD_NUMBER.log"' } }
        }
        stage('Build') {
            matrix {
                axes { axis { name 'TYPE'; values 'Debug', 'Release' } }
                agent { docker { image "$REGISTRY/gcc"; args '--gpus all -v /data:/data' } }
                stages {
                    stage('Compile') {
                        steps {
                            sh '''#!/bin/bash -e
                                git clone -b v2 https://example.org/fft.git
                                cmake -S fft -B fft/build && make -C fft/build install
                                rm -rf build && mkdir build && cd build
                                cmake -DCMAKE_BUILD_TYPE=$TYPE -DSOLVER_MPI=ON -DDATA="$PWD/../data" ..
                                make -j$(nproc)
                            '''
                        }
                    }
                    stage('Test') {
                        when { expression { params.SLOW && TYPE == 'Release' } }
                        steps { dir('build') { timeout(5) { sh 'ctest -E "^mpi" -j 2' } } }
                        post { always { junit 'build/**/*.xml' } }
                    }
                }
            }
        }
        stage('Publish') {
            when { anyOf { branch 'main'; tag 'v*' } }
            steps {
                withEnv(['A=1']) { echo "publishing ${env.GIT_COMMIT}" }
                script { currentBuild.description = /\d+ "done"/ }
            }
            post { failure { archiveArtifacts artifacts: 'logs/**', allowEmptyArchive: true } }
        }
    }
    post { cleanup { sh 'echo bye' } }
}
