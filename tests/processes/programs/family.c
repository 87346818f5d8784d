// family SCENE [WORD...] plays one scene. With no scene it lists those that are right on Linux under any
// schedule.
#include "family.h"

char* self_path;
char** words;

int main(int count, char** arguments) {
  self_path = arguments[0];
  words = arguments + 2;
  for (const struct Scene* scene = kFaithfulScenes; count == 1 && scene->name != NULL; ++scene)
    puts(scene->name);
  const struct Scene* const lists[] = {kFaithfulScenes, kSupportingScenes, kVerdictScenes};
  for (int list = 0; count > 1 && list < 3; ++list) {
    for (const struct Scene* scene = lists[list]; scene->name != NULL; ++scene) {
      if (strcmp(scene->name, arguments[1]) != 0) continue;
      scene->play();
      return 0;
    }
  }
  return count == 1 ? 0 : 64;
}
