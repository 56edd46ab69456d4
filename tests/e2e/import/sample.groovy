pipeline {
    agent none
    options { timeout(time: 30, unit: 'MINUTES') }
    environment { OMP_NUM_THREADS = 2 }
    stages {
        stage('Style') {
            agent { docker { image 'gantry-test-gcc' } }
            steps { sh 'if grep -rn "[[:blank:]]$" core; then exit 1; fi' }
        }
        stage('GCC') {
            agent { docker { image 'gantry-test-gcc' } }
            steps {
                sh 'ccache --zero-stats'
                sh '''rm -rf build && mkdir build && cd build && \
                      cmake -DCMAKE_BUILD_TYPE=Release \
                            -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
                            -DCMAKE_CXX_FLAGS=-Werror \
                            -DCMAKE_INSTALL_PREFIX=$WORKSPACE/install \
                            -DKokkos_ENABLE_OPENMP=ON .. && \
                      make -j8 install && ctest -T Test --output-on-failure'''
                dir('example/build_cmake_installed') {
                    sh '''cmake -B build -DCMAKE_PREFIX_PATH=$WORKSPACE/install
                          cmake --build build
                          ctest --test-dir build'''
                }
            }
            post {
                always { xunit([CTest(pattern: 'build/Testing/**/Test.xml')]) }
            }
        }
    }
}
