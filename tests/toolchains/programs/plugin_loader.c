// Loads the plug-in that its argument names, whose C++ runtime stays out of the global scope.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char** arguments) {
  void* plugin = count > 1 ? dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  if (plugin == NULL) {
    fprintf(stderr, "cannot load the plug-in: %s\n", dlerror());
    return 2;
  }
  return ((int (*)(void))dlsym(plugin, "work"))();
}
