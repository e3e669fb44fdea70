// features NAME: uses one thing that the kernel has, or one that it keeps shut.
// The status is 0 if that worked.
#include <linux/landlock.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int has_nftables(void) {
  struct {
    struct nlmsghdr header;
    struct nfgenmsg message;
    char room[256];
  } m = {{NLMSG_LENGTH(sizeof(m.message)),
          NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETGEN, NLM_F_REQUEST}};
  int kernel = socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
  return send(kernel, &m, m.header.nlmsg_len, 0) > 0 &&
         recv(kernel, &m, sizeof(m), 0) > 0 &&
         m.header.nlmsg_type == (NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_NEWGEN);
}

static int works(const char *name) {
  struct sockaddr_in6 loopback = {AF_INET6, .sin6_addr = in6addr_loopback};
  long result = 0;
  if (!strcmp(name, "ipv6"))
    return !bind(socket(AF_INET6, SOCK_STREAM, 0), (struct sockaddr *)&loopback,
                 sizeof(loopback));
  if (!strcmp(name, "nftables"))
    return has_nftables();
  if (!strcmp(name, "landlock"))
    return syscall(SYS_landlock_create_ruleset, NULL, 0L,
                   LANDLOCK_CREATE_RULESET_VERSION) > 0;
#ifdef __x86_64__
  enum { IA32_GETPID = 20, X32_BIT = 0x40000000 };
  if (!strcmp(name, "ia32"))
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(IA32_GETPID));
  if (!strcmp(name, "x32"))
    result = syscall(X32_BIT | SYS_getpid);
  if (!strcmp(name, "vsyscall"))
    result = ((long (*)(long *))0xffffffffff600400)(NULL);
#else
  if (!strcmp(name, "sve"))
    __asm__ volatile(".arch_extension sve\nrdvl %0, #1" : "=r"(result));
#endif
  return result > 0;
}

int main(int argc, char **argv) { return !works(argv[1]); }
