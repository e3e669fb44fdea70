project('greeter', 'c')
executable('greeter', 'greeter.c', dependencies: dependency('openssl'), install: true)
