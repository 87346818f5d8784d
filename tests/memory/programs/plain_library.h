#pragma once

void raise_flag(int* flag);
int is_raised(const int* flag);
void take_lock(int* lock);
void drop_lock(int* lock);
int count_down(int* count);
void call_back(void (*function)(void));
int count_call(void);
