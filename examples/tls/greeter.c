// SPDX-License-Identifier: MIT
//
// Says hello over TLS, with a certificate that it makes as it starts.

#include <netinet/in.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <unistd.h>

enum { PORT = 4433, BACKLOG = 8, YEAR = 365 * 24 * 60 * 60 };

static SSL_CTX *make_context(void) {
  SSL_CTX *context = SSL_CTX_new(TLS_server_method());
  EVP_PKEY *key = EVP_EC_gen("P-256");
  X509 *certificate = X509_new();
  int is_ready = context && key && certificate &&
                 X509_gmtime_adj(X509_getm_notBefore(certificate), 0) &&
                 X509_gmtime_adj(X509_getm_notAfter(certificate), YEAR) &&
                 X509_set_pubkey(certificate, key) &&
                 X509_sign(certificate, key, EVP_sha256()) &&
                 SSL_CTX_use_certificate(context, certificate) &&
                 SSL_CTX_use_PrivateKey(context, key);
  return is_ready ? context : NULL;
}

static void greet(SSL *session) {
  static const char greeting[] = "hello over TLS\n";
  SSL_write(session, greeting, sizeof(greeting) - 1);
  SSL_shutdown(session);
}

int main(void) {
  signal(SIGPIPE, SIG_IGN);
  SSL_CTX *context = make_context();
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
  if (!context || bind(listener, (void *)&address, sizeof(address)) ||
      listen(listener, BACKLOG)) {
    perror("greeter");
    ERR_print_errors_fp(stderr);
    return 1;
  }
  for (;;) {
    int client = accept(listener, NULL, NULL);
    SSL *session = SSL_new(context);
    if (SSL_set_fd(session, client) && SSL_accept(session) > 0)
      greet(session);
    SSL_free(session);
    close(client);
  }
}
