// copies FOLDER N copies itself into the folder, runs the copy and deletes it, N times.
// The copies have one size, one time and one build ID, and where the file system allows,
// one inode number. They differ in the name of the function that makes the marker.
// Its parent must be gtr, whose use of memory and descriptors it prints twice.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include "mark.h"

const char ballast[800 << 10] = {1};

static inline __attribute__((always_inline)) void inlined(int number) { MARK(number); }
KEPT void copy_00000(int number) { inlined(number); }

static int parent_maps(const char *name) {
	char line[4096];
	sprintf(line, "/proc/%d/maps", getppid());
	FILE *maps = fopen(line, "r");
	int found = 0;
	while (!found && fgets(line, sizeof line, maps)) found = strstr(line, name) != 0;
	fclose(maps);
	return found;
}

static void show_parent(const char *when) {
	char command[512];
	sprintf(command, "cd /proc/%d; echo %s $(ls fd | wc -l) $(wc -l <maps) $(awk '/^RssAnon/ { print $2 }' status)"
		" $(cat fdinfo/* 2>/dev/null | awk '/^map_id/ && !seen[$2]++ { sum += size } /^memlock/ { size = $2 } END { print int(sum / 1024) }')", getppid(), when);
	if (system(command)) exit(1);
}

int main(int count, char **words) {
	if (count == 2) return copy_00000(atoi(words[1])), 0;
	static char image[4 << 20];
	long size = read(open("/proc/self/exe", O_RDONLY), image, sizeof image), copies = atoi(words[2]);
	char name[32], path[256];
	for (int number = 1; number <= copies; number++) {
		sprintf(name, "copy_%05d", number - 1);
		char *at = memmem(image, size, name, strlen(name));
		while (at) {
			sprintf(at + strlen("copy_"), "%05d", number);
			at = memmem(at, image + size - at, name, strlen(name));
		}
		sprintf(path, "%s/program%05d", words[1], number);
		int fd = open(path, O_WRONLY | O_CREAT, 0755);
		// On a busy machine gtr may be a moment behind.
		for (int turn = 0; pwrite(fd, image, size, 0) != size; turn++, usleep(10000))
			if (turn == 300) return printf("the disk is full at copy %d\n", number), 1;
		futimens(fd, (struct timespec[]){{1}, {1}});
		close(fd);
		sprintf(name, "%d", number);
		if (!fork()) _exit(execl(path, path, name, (char *)0));
		wait(0);
		for (int turn = 0; turn < 5000 && !parent_maps(strrchr(path, '/')); turn++) usleep(1000);
		unlink(path);
		if (number == copies / 4) show_parent("early");
	}
	show_parent("late");
}
