// Is linked with plugin.cpp.
int work(void);

int main(void) { return work(); }
