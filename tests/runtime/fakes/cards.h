// The cards that the fake drivers share. FAKE_CARDS lists compute capabilities: "90 35" is a Hopper and a Kepler.
// Card i sits on PCI bus 0x90 - i, so drivers list the cards in the reverse of PCI order. Its UUID is 16 bytes of
// 0xa0 + i, and it has as many compute units as its capability's number.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

static int capability(int card) {
    char *rest = getenv("FAKE_CARDS");
    while (card--) strtol(rest, &rest, 10);
    return strtol(rest, 0, 10);
}

static int card_count(void) {
    int count = 0;
    while (capability(count)) count++;
    return count;
}

static int bus(int card) { return 0x90 - card; }
static int uuid_byte(int card) { return 0xa0 + card; }
static void write_name(char *name, int card) { sprintf(name, "Fake sm_%d", capability(card)); }
