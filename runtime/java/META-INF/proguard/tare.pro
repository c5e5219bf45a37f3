# libtare_jni finds methods by name, and some fields exist only to keep a buffer alive.
-keep class tare.** { *; }
